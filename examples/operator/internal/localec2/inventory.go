package localec2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// An Inventory is the IDs of all that moto holds, tagged or not.
type Inventory struct {
	Interfaces []string
	Instances  []string
	Terminated []string // instances, which moto never forgets
}

// Inventory asks moto what it holds, with no lag.
func (s *Server) Inventory(ctx context.Context) (inv Inventory, _ error) {
	nics, err := s.Admin.DescribeNetworkInterfaces(ctx, nil)
	if err != nil {
		return inv, err
	}
	for _, nic := range nics.NetworkInterfaces {
		inv.Interfaces = append(inv.Interfaces, *nic.NetworkInterfaceId)
	}
	vms, err := s.Admin.DescribeInstances(ctx, &ec2.DescribeInstancesInput{MaxResults: aws.Int32(1000)})
	if err != nil {
		return inv, err
	}
	for _, reservation := range vms.Reservations {
		for _, vm := range reservation.Instances {
			if vm.State.Name == types.InstanceStateNameTerminated {
				inv.Terminated = append(inv.Terminated, *vm.InstanceId)
			} else {
				inv.Instances = append(inv.Instances, *vm.InstanceId)
			}
		}
	}
	return inv, nil
}

// Terminate ends an instance behind the operator's back.
func (s *Server) Terminate(ctx context.Context, id string) error {
	_, err := s.Admin.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}})
	return err
}
