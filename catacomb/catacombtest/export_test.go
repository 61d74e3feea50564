package catacombtest

// ConformsTB is Conforms, for a stand-in that records its failures.
var ConformsTB = conforms
