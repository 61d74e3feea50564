package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/retry/ledger"
)

// CreateInstance returns the function that launches a Machine's instance. The client
// token is what makes the kind idempotent.
func (a Account) CreateInstance(spec api.Spec, interfaceID string) CreateFunc {
	return func(ctx context.Context, r ledger.Resource) (string, error) {
		out, err := a.Client.RunInstances(ctx, &ec2.RunInstancesInput{
			ImageId:           &spec.ImageID,
			InstanceType:      types.InstanceType(spec.InstanceType),
			MinCount:          aws.Int32(1),
			MaxCount:          aws.Int32(1),
			NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{DeviceIndex: aws.Int32(0), NetworkInterfaceId: &interfaceID}},
			ClientToken:       &r.Token,
			TagSpecifications: a.tags(types.ResourceTypeInstance, r),
		})
		if err != nil {
			return "", createError(err)
		}
		return aws.ToString(out.Instances[0].InstanceId), nil
	}
}

func (a Account) listInstances(ctx context.Context, owner string) (found []ledger.Resource, _ error) {
	// EC2 goes on listing an instance for an hour after it is terminated.
	exists := types.Filter{Name: new("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped", "shutting-down"}}
	pages := ec2.NewDescribeInstancesPaginator(a.Client, &ec2.DescribeInstancesInput{
		Filters:    append(a.filters(owner), exists),
		MaxResults: aws.Int32(pageSize),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, callError(err)
		}
		for _, reservation := range page.Reservations {
			for _, vm := range reservation.Instances {
				found = append(found, listed(vm.InstanceId, vm.Tags))
			}
		}
	}
	return found, nil
}

func (a Account) deleteInstance(ctx context.Context, r ledger.Resource) error {
	if r.ID == "" {
		return ledger.ErrNotFound // if it exists, a later List gives its ID
	}
	_, err := a.Client.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{r.ID}})
	return deleteError(err)
}

func (a Account) terminated(ctx context.Context, id string) (bool, error) {
	out, err := a.Client.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	if err != nil {
		return false, err
	}
	for _, reservation := range out.Reservations {
		for _, vm := range reservation.Instances {
			return vm.State.Name == types.InstanceStateNameTerminated, nil
		}
	}
	return true, nil // one that was terminated a while ago gives an empty answer
}
