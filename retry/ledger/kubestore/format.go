package kubestore

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sexton/sexton/retry/ledger"
)

const (
	storeLabel       = "sexton-store"
	formatAnnotation = "sexton-format"
	format           = "1"

	// The server skips a write that changes nothing, and keeps the revision. With the
	// old revision in it, every write changes something.
	replacesAnnotation = "sexton-replaces"

	hashBytes = 20
	maxSize   = 1 << 20 // the server's limit on a ConfigMap's values together
)

// objectName hashes key, which may be longer than a name and have any bytes.
func objectName(store, key string) string {
	sum := sha256.Sum256([]byte(key))
	return store + "-" + hex.EncodeToString(sum[:hashBytes])
}

// isObjectName says whether objectName could have returned name.
func isObjectName(store, name string) bool {
	hash, ok := strings.CutPrefix(name, store+"-")
	sum, err := hex.DecodeString(hash)
	return ok && err == nil && len(sum) == hashBytes
}

// encode returns the ConfigMap that replaces revision rev of key.
func encode(store, key string, rev int64, value []byte) (*v1.ConfigMap, error) {
	if size := len(key) + len(value); size > maxSize {
		return nil, fmt.Errorf("the key and value are %d bytes, and a ConfigMap holds 1 MiB", size)
	}
	replaces := strconv.FormatInt(rev, 10)
	cm := &v1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:        objectName(store, key),
			Labels:      map[string]string{storeLabel: store},
			Annotations: map[string]string{formatAnnotation: format, replacesAnnotation: replaces},
		},
		Data:       map[string]string{},
		BinaryData: map[string][]byte{},
	}
	if rev != 0 {
		cm.ResourceVersion = replaces
	}
	setField(cm, "key", []byte(key))
	setField(cm, "value", value)
	return cm, nil
}

// setField keeps text as text, so that kubectl can show it.
func setField(cm *v1.ConfigMap, name string, b []byte) {
	if utf8.Valid(b) && !bytes.ContainsFunc(b, unicode.IsControl) {
		cm.Data[name] = string(b)
	} else {
		cm.BinaryData[name] = bytes.Clone(b)
	}
}

func field(cm *v1.ConfigMap, name string) ([]byte, bool) {
	if text, ok := cm.Data[name]; ok {
		return []byte(text), true
	}
	b, ok := cm.BinaryData[name]
	return bytes.Clone(b), ok
}

// decode fails on a damaged record. Passing over it would make the ledger forget
// the owner's resources.
func decode(store string, cm *v1.ConfigMap) (ledger.Entry, error) {
	key, hasKey := field(cm, "key")
	value, hasValue := field(cm, "value")
	rev, badRev := strconv.ParseInt(cm.ResourceVersion, 10, 64)
	var err error
	switch {
	case cm.Labels[storeLabel] != store:
		err = fmt.Errorf("it lacks the label %s=%s", storeLabel, store)
	case cm.Annotations[formatAnnotation] != format:
		err = fmt.Errorf("its %s is %q, and this program reads only %s", formatAnnotation, cm.Annotations[formatAnnotation], format)
	case !hasKey || !hasValue:
		err = errors.New("it lacks its key or its value")
	case cm.Name != objectName(store, string(key)):
		err = fmt.Errorf("its name is not that of its key %q", key)
	case badRev != nil || rev <= 0:
		err = fmt.Errorf("its resourceVersion %q is not a positive number; in place of a fake client, use ledgertest.Store", cm.ResourceVersion)
	default:
		return ledger.Entry{Key: string(key), Value: value, Rev: rev}, nil
	}
	return ledger.Entry{}, fmt.Errorf("ConfigMap %s/%s is not a valid record: %w", cm.Namespace, cm.Name, err)
}
