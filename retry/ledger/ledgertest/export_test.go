package ledgertest

// CheckKind is TestKind, with the mistakes given to a function.
var CheckKind = checkKind
