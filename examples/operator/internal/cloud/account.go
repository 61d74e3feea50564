// Package cloud describes EC2's network interfaces and instances to a ledger.
package cloud

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/retry/ledger"
)

// The names of the kinds.
const (
	Interface = "interface"
	Instance  = "instance"
)

const (
	ledgerTag = "sexton/ledger"
	ownerTag  = "sexton/owner"
	tokenTag  = "sexton/token"

	pageSize = 1000
)

// An Account holds one ledger's resources, in one region.
type Account struct {
	Client          *ec2.Client // with NoRetries
	LedgerID        string
	Settle, Timeout time.Duration
}

// A CreateFunc is what [ledger.Ledger.TryCreate] calls.
type CreateFunc = func(context.Context, ledger.Resource) (id string, err error)

// Kinds returns the kinds, in the order of creation.
func (a Account) Kinds() []ledger.Kind {
	return []ledger.Kind{
		{Name: Interface, List: a.listInterfaces, Delete: a.deleteInterface, Settle: a.Settle, Timeout: a.Timeout},
		{Name: Instance, List: a.listInstances, Delete: a.deleteInstance, Settle: a.Settle, Timeout: a.Timeout, Idempotent: true},
	}
}

// Gone asks for r by its ID, and reports whether it is terminated or unknown. A new
// resource can be unknown too, so r must be older than Settle. Spec is its Machine's.
func (a Account) Gone(ctx context.Context, r ledger.Resource, spec api.Spec) (gone bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	if r.Kind == Instance {
		gone, err = a.terminated(ctx, r.ID)
	} else {
		_, err = a.Client.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{NetworkInterfaceIds: []string{r.ID}})
	}
	if !gone && !notFound(err) {
		return false, callError(err)
	}
	// To another account or region every ID is unknown, and so is the subnet's.
	if _, err := a.Client.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: []string{spec.SubnetID}}); err != nil {
		return false, fmt.Errorf("%s seems gone, but its subnet does not confirm the account and region: %w", r.ID, callError(err))
	}
	return true, nil
}

// NoRetries is an option for the client. The SDK's own retries would hide throttling
// from the ledger, and could be refused after a first try had taken effect.
func NoRetries(o *ec2.Options) { o.Retryer = aws.NopRetryer{} }

// LocalClient returns a client of an imitation of EC2. It reads no configuration, and
// has no credentials that AWS would take.
func LocalClient(url string) *ec2.Client {
	return ec2.New(ec2.Options{
		Region:       "us-east-1",
		BaseEndpoint: &url,
		Credentials:  credentials.NewStaticCredentialsProvider("local", "local", ""),
	}, NoRetries)
}

// tags are for the call that creates r, so that no crash leaves it without them.
func (a Account) tags(what types.ResourceType, r ledger.Resource) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: what, Tags: []types.Tag{
		{Key: new(ledgerTag), Value: &a.LedgerID},
		{Key: new(ownerTag), Value: &r.Owner},
		{Key: new(tokenTag), Value: &r.Token},
	}}}
}

// filters select an owner's resources, or the whole ledger's if owner is empty.
func (a Account) filters(owner string) []types.Filter {
	filters := []types.Filter{{Name: new("tag:" + ledgerTag), Values: []string{a.LedgerID}}}
	if owner != "" {
		filters = append(filters, types.Filter{Name: new("tag:" + ownerTag), Values: []string{owner}})
	}
	return filters
}

func listed(id *string, tags []types.Tag) ledger.Resource {
	r := ledger.Resource{ID: aws.ToString(id)}
	for _, tag := range tags {
		switch aws.ToString(tag.Key) {
		case ownerTag:
			r.Owner = aws.ToString(tag.Value)
		case tokenTag:
			r.Token = aws.ToString(tag.Value)
		}
	}
	return r
}
