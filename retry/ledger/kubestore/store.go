package kubestore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/sexton/sexton/retry/ledger"
)

// pageSize is how many ConfigMaps Scan asks for at once.
const pageSize = 500

// A Store is a [ledger.Store] in the ConfigMaps of one namespace. Use [New] to get one.
type Store struct {
	client corev1.ConfigMapInterface
	name   string
}

// New returns the store of that name in the client's namespace. It sends nothing yet.
//
// The name labels the store's ConfigMaps and starts their names, so it must never
// change. It has up to 63 lower-case letters, digits, hyphens and dots. With a bad
// name or a nil client, every call returns an error that says so.
func New(client corev1.ConfigMapInterface, name string) *Store {
	return &Store{client: client, name: name}
}

// check returns why no request can be sent.
func (s *Store) check(ctx context.Context) error {
	if s.client == nil {
		return errors.New("no client was given to New")
	}
	if len(s.name) > validation.LabelValueMaxLength || validation.IsDNS1123Subdomain(s.name) != nil {
		return fmt.Errorf("the name %q that was given to New must be 1 to 63 lower-case letters, digits, hyphens and dots, as in a host's name", s.name)
	}
	return ctx.Err()
}

// Get implements [ledger.Store].
func (s *Store) Get(ctx context.Context, key string) (ledger.Entry, error) {
	e, err := s.get(ctx, key)
	if err != nil {
		return ledger.Entry{}, fmt.Errorf("kubestore: get %q: %w", key, err)
	}
	return e, nil
}

func (s *Store) get(ctx context.Context, key string) (ledger.Entry, error) {
	if err := s.check(ctx); err != nil {
		return ledger.Entry{}, err
	}
	cm, err := s.client.Get(ctx, objectName(s.name, key), metav1.GetOptions{})
	if isAbsent(err) {
		return ledger.Entry{Key: key}, nil
	} else if err != nil {
		return ledger.Entry{}, err
	}
	return decode(s.name, cm)
}

// Swap implements [ledger.Store].
func (s *Store) Swap(ctx context.Context, key string, rev int64, value []byte) error {
	// client-go repeats a request whose failure has a Retry-After, though it may have
	// taken effect. The repeat then conflicts with its own write.
	var sent atomic.Int32
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Add(1) }})

	conflict, err := s.swap(ctx, key, rev, value)
	switch {
	case conflict && (err == nil || sent.Load() <= 1):
		return ledger.ErrConflict
	case conflict:
		return fmt.Errorf("kubestore: swap %q: the request was repeated, and may have taken effect: %w", key, err)
	case err != nil:
		return fmt.Errorf("kubestore: swap %q: %w", key, err)
	}
	return nil
}

// swap says whether the revision was wrong. If a write showed that, err is the server's answer.
func (s *Store) swap(ctx context.Context, key string, rev int64, value []byte) (conflict bool, err error) {
	if err := s.check(ctx); err != nil {
		return false, err
	}
	switch {
	case key == "":
		return false, errors.New("empty key")
	case rev < 0:
		return true, nil
	case value == nil && rev == 0:
		e, err := s.get(ctx, key)
		return e.Rev != 0, err
	case value == nil:
		version := strconv.FormatInt(rev, 10)
		err := s.client.Delete(ctx, objectName(s.name, key), metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{ResourceVersion: &version},
		})
		return isStale(err), err
	}

	cm, err := encode(s.name, key, rev, value)
	if err != nil {
		return false, err
	}
	if rev == 0 {
		// Here NotFound means the namespace, and Conflict a quota's bookkeeping.
		_, err = s.client.Create(ctx, cm, metav1.CreateOptions{})
		return apierrors.IsAlreadyExists(err), err
	}
	_, err = s.client.Update(ctx, cm, metav1.UpdateOptions{})
	return isStale(err), err
}

// isAbsent believes only the API server: a 404 from a proxy says nothing of the record.
func isAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

func isStale(err error) bool { return apierrors.IsConflict(err) || isAbsent(err) }

// Scan implements [ledger.Store]. The server lists by name, which is a hash, so
// Scan reads every page before it yields the first entry.
func (s *Store) Scan(ctx context.Context, prefix string) iter.Seq2[ledger.Entry, error] {
	return func(yield func(ledger.Entry, error) bool) {
		entries, err := s.list(ctx, prefix)
		if err != nil {
			yield(ledger.Entry{}, fmt.Errorf("kubestore: scan %q: %w", prefix, err))
			return
		}
		slices.SortFunc(entries, func(a, b ledger.Entry) int { return strings.Compare(a.Key, b.Key) })
		for _, e := range entries {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func (s *Store) list(ctx context.Context, prefix string) (entries []ledger.Entry, _ error) {
	if err := s.check(ctx); err != nil {
		return nil, err
	}
	options := metav1.ListOptions{LabelSelector: storeLabel + "=" + s.name, Limit: pageSize}
	for {
		page, err := s.client.List(ctx, options)
		if token := resumeToken(err); token != "" && token != options.Continue {
			options.Continue = token
			continue
		} else if err != nil {
			return nil, err
		}
		for i := range page.Items {
			if !isObjectName(s.name, page.Items[i].Name) {
				continue // someone's copy of a record
			}
			e, err := decode(s.name, &page.Items[i])
			if err != nil {
				return nil, err
			}
			if strings.HasPrefix(e.Key, prefix) {
				entries = append(entries, e)
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return entries, nil
		}
	}
}

// resumeToken returns the token with which the server lets an expired list go on
// from the same name, at the latest revision. A scan need not be a snapshot.
func resumeToken(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) {
		return status.ErrStatus.Continue
	}
	return ""
}
