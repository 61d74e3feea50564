package lifecycle

import "context"

// Guard calls user code and waits for it. A panic or a Goexit is logged and becomes the
// error, unless ctx asks for a crash.
func Guard(ctx context.Context, f func(context.Context) error) error { return guardAndWait(ctx, f) }
