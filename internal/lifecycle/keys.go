package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strconv"
	"sync/atomic"
)

// KeyName names a key of a set or a queue. It may call a String method. It never follows
// a pointer, whose target may be changing, or secret.
func KeyName[K comparable](key K) string {
	switch k := any(key).(type) { // the commonest keys, without fmt's allocations
	case string:
		return cmp.Or(k, `""`)
	case int:
		return strconv.Itoa(k)
	}
	v := any(key)
	switch k := v.(type) {
	case fmt.Formatter, error: // fmt prefers these to String
	case fmt.Stringer:
		if name := tryString(k); name != "" {
			return name
		}
	}
	if _, named := v.(fmt.Stringer); !named && reflect.ValueOf(v).Kind() == reflect.Pointer {
		return fmt.Sprintf("%p", v)
	}
	return cmp.Or(fmt.Sprint(v), `""`)
}

// tryString returns "" if String panics, which is left to fmt to describe.
func tryString(s fmt.Stringer) string {
	defer func() { _ = recover() }()
	return s.String()
}

// A KeyContext is the context of one key of a queue. Its scope is made when it is first
// asked for, since that costs more than all else that a queue does for a key.
type KeyContext struct {
	context.Context // inside a node
	Name            string

	scope atomic.Pointer[Scope]
}

// Scope returns the key's scope.
func (c *KeyContext) Scope() *Scope {
	if c.scope.Load() == nil {
		c.scope.CompareAndSwap(nil, ScopeOf(c.Context).node.keyScope(c.Context, c.Name))
	}
	return c.scope.Load()
}

// namesOnly returns a scope that has the key's path and group, but is no context.
func (c *KeyContext) namesOnly() *Scope {
	above := &ScopeOf(c.Context).node.scope
	return &Scope{node: above.node, path: JoinPath(above.path, c.Name), group: JoinPath(above.group, "*")}
}

func (c *KeyContext) Value(key any) any {
	if _, ok := key.(scopeKey); ok {
		return c.Scope()
	}
	return c.Context.Value(key)
}

func (c *KeyContext) String() string { return c.Scope().String() }
