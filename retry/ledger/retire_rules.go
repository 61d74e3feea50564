package ledger

import (
	"fmt"
	"slices"
	"time"
)

// This file decides what Retire does with a record. It has no I/O, no
// clock and no concurrency.

// maxRetiredTokens is how many of one name's retired tokens are recognised if they are
// listed. They are derived and not stored, so the limit only bounds the work.
const maxRetiredTokens = 1000

// generation returns how many times a name has been retired.
func (rec *record) generation(kind, name string) int {
	for _, g := range rec.Generations {
		if g.Kind == kind && string(g.Name) == name {
			return g.Number
		}
	}
	return 0
}

func (rec *record) token(g generation) string {
	return token(rec.ledger, string(rec.Owner), g.Kind, string(g.Name), g.Number)
}

// current returns a name's resource, with the token that Create gives it and no ID.
func (rec *record) current(kind, name string) Resource {
	token := rec.token(generation{kind, text(name), rec.generation(kind, name)})
	return Resource{Owner: string(rec.Owner), Kind: kind, Name: name, Token: token}
}

// retiredTokens yields the tokens that have been retired, with their generations.
func (rec *record) retiredTokens(yield func(string, generation) bool) {
	for _, g := range rec.Generations {
		for oldest := max(g.Number-maxRetiredTokens, 0); g.Number > oldest; {
			if g.Number--; !yield(rec.token(g), g) {
				return
			}
		}
	}
	for _, old := range rec.Retired {
		if !yield(string(old.Token), old.generation) {
			return
		}
	}
}

// retiredAs returns the generation of a listed resource, if that is retired.
func (rec *record) retiredAs(r Resource) (generation, bool) {
	for token, g := range rec.retiredTokens {
		if token == r.Token && g.Kind == r.Kind {
			return g, true
		}
	}
	return generation{}, false
}

// tokens returns, sorted, the tokens that identify the owner's resources.
func (rec *record) tokens() (tokens []string) {
	for _, it := range rec.Items {
		if !it.Extra {
			tokens = append(tokens, string(it.Token))
		}
	}
	for token := range rec.retiredTokens {
		tokens = append(tokens, token)
	}
	slices.Sort(tokens)
	return slices.Compact(tokens)
}

// retire starts the deletion of r's token and gives its name the next one, if r's is
// current. It reports whether it did. It ignores r.ID, except to refuse a duplicate:
// only an ID that a create or a List gave with the token is ever deleted.
func (rec *record) retire(r Resource, at time.Time) (bool, error) {
	it := rec.find(r.Token)
	if it != nil {
		r.Name = string(it.Name) // a List need not give it
	}
	if rec.released() || r.Token != rec.current(r.Kind, r.Name).Token {
		return false, nil
	}
	if it != nil && it.ID != "" && r.ID != "" && r.ID != string(it.ID) {
		return false, fmt.Errorf("%q is not the recorded resource, %q, which has the same token and would be deleted with it", r.ID, it.ID)
	}

	old := generation{r.Kind, text(r.Name), rec.generation(r.Kind, r.Name)}
	rec.Generations = append(slices.DeleteFunc(rec.Generations, func(g generation) bool { return g == old }),
		generation{old.Kind, old.Name, old.Number + 1})
	g := rec.retirementOf(old, at)
	rec.Items = slices.DeleteFunc(rec.Items, func(it item) bool {
		moves := it.Kind == r.Kind && string(it.Token) == r.Token
		if moves {
			g.Items = append(g.Items, it)
		}
		return moves
	})
	return true, nil
}

// retirementOf returns the group of a retired generation, and adds it if its deletion
// has not begun or had finished.
func (rec *record) retirementOf(old generation, at time.Time) *group {
	token := rec.token(old)
	if rec.groupToDelete(token) == nil {
		rec.Retired = append(rec.Retired, retirement{old, text(token), group{Released: at}})
	}
	return rec.groupToDelete(token)
}
