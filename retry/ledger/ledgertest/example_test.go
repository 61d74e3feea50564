package ledgertest_test

import (
	"context"
	"fmt"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// Resources shows the effect of a create that seemed to fail.
func ExampleProvider() {
	cloud := ledgertest.NewProvider(1)
	cloud.SetFaults(ledgertest.Faults{LateCreate: 1})

	_, err := cloud.Create(context.Background(), ledger.Resource{Owner: "m-1", Kind: ledgertest.VM, Token: "t"})
	fmt.Println(err)
	fmt.Println(cloud.Resources("m-1")[0].ID)
	// Output:
	// gateway timeout
	// vm-1
}
