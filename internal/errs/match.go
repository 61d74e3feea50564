package errs

// MatchesItself reports whether err is target, or says that it is, whatever it
// wraps. It is false where an Is method panics.
func MatchesItself(err, target error) bool {
	defer func() { _ = recover() }()
	self, ok := err.(interface{ Is(error) bool })
	return err == target || ok && self.Is(target) //nolint:errorlint // the caller is walking the tree
}
