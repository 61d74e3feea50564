package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/retry/ledger"
)

// CreateInterface returns the function that makes a Machine's network interface.
//
// It sends the token, but the kind is not declared idempotent, and so does not depend
// on it: after a lost answer the ledger waits until the interface is listed.
func (a Account) CreateInterface(spec api.Spec) CreateFunc {
	return func(ctx context.Context, r ledger.Resource) (string, error) {
		out, err := a.Client.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{
			SubnetId:          &spec.SubnetID,
			ClientToken:       &r.Token,
			TagSpecifications: a.tags(types.ResourceTypeNetworkInterface, r),
		})
		if err != nil {
			return "", createError(err)
		}
		return aws.ToString(out.NetworkInterface.NetworkInterfaceId), nil
	}
}

func (a Account) listInterfaces(ctx context.Context, owner string) (found []ledger.Resource, _ error) {
	pages := ec2.NewDescribeNetworkInterfacesPaginator(a.Client, &ec2.DescribeNetworkInterfacesInput{
		Filters:    a.filters(owner),
		MaxResults: aws.Int32(pageSize),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, callError(err)
		}
		for _, nic := range page.NetworkInterfaces {
			found = append(found, listed(nic.NetworkInterfaceId, nic.TagSet))
		}
	}
	return found, nil
}

func (a Account) deleteInterface(ctx context.Context, r ledger.Resource) error {
	if r.ID == "" {
		return ledger.ErrNotFound // if it exists, a later List gives its ID
	}
	_, err := a.Client.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &r.ID})
	return deleteError(err)
}
