// Package lifecycle is the inside of a catacomb. Package catacomb is its public
// face, and the other workers of this module call it directly.
//
// A [Node] is one catacomb. An [Entry] is a goroutine or a worker that a node
// waits for, and a [Scope] is the context of a node or an entry. Start reading at
// node.go, for Invoke, Kill and Wait, and phase.go, for the state machine.
package lifecycle
