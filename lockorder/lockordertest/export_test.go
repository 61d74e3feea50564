package lockordertest

// Grace lets a test shorten the wait before Check gives up.
var Grace = &grace
