package cloud

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
)

// ThrottleDelay is the wait after a throttled call, for which EC2 names none.
const ThrottleDelay = 2 * time.Second

// TokenSpent reports whether EC2 has refused a create because its token belongs to an
// earlier one, whose instance is gone or had other parameters.
func TokenSpent(err error) bool {
	return code(err) == "IdempotentParameterMismatch" || code(err) == "IdempotentInstanceTerminated"
}

func code(err error) string {
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		return e.ErrorCode()
	}
	return ""
}

func throttled(err error) bool { return code(err) == "RequestLimitExceeded" }

func notFound(err error) bool {
	return code(err) == "InvalidInstanceID.NotFound" || code(err) == "InvalidNetworkInterfaceID.NotFound"
}

func callError(err error) error {
	if throttled(err) {
		return retry.After(ThrottleDelay, err)
	}
	return err
}

// createError marks a refusal. After a timeout, a broken connection or a fault of the
// server's, the resource may exist.
func createError(err error) error {
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	switch {
	case strings.HasSuffix(code(err), ".Malformed"):
		return ledger.NotCreated(retry.Permanent(err))
	case throttled(err), answered && code(err) != "" && response.HTTPStatusCode() == http.StatusBadRequest:
		return ledger.NotCreated(callError(err))
	}
	return err
}

func deleteError(err error) error {
	switch {
	case notFound(err):
		return ledger.ErrNotFound
	// EC2 has two ways to say that an interface is attached.
	case code(err) == "InvalidNetworkInterface.InUse", code(err) == "InvalidParameterValue" && strings.Contains(err.Error(), "in use"):
		return fmt.Errorf("%w: an instance is attached", ledger.ErrInUse)
	}
	return callError(err)
}
