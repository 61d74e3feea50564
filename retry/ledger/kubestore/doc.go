// Package kubestore keeps a ledger's records in Kubernetes ConfigMaps, so that an
// operator's replicas can share them with no database or volume. It is a module of
// its own, to keep client-go out of the requirements of programs that do not use it.
//
//	store := kubestore.New(clientset.CoreV1().ConfigMaps("my-operator"), "machines")
//	l := ledger.New(ledger.Config{ID: "prod", Store: store, Kinds: kinds})
//
// # The client
//
// It must be for one namespace, and must ask the API server, as client-go's typed
// client does. One that reads from an informer's cache could miss a record. With
// controller-runtime, make it from the manager's GetConfig.
//
// Set its rest.Config's QPS to -1, and leave the limit to the server's flow control.
// At client-go's default of five requests a second, calls for many owners time out
// behind each other.
//
// # RBAC
//
// A Role in the namespace needs these rules, and no others:
//
//	[{apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}]
//
// The names are hashes, so resourceNames cannot narrow that. Whoever may write the
// namespace's ConfigMaps can change what the ledger deletes, and deleting the
// namespace makes it forget what it owns. So give the store a namespace that holds
// little else, and that an uninstall leaves in place.
//
// # Guarantees
//
//   - Reads are linearizable, and each write is one request that is conditional on
//     the ConfigMap's resourceVersion. There are no watches or owner references.
//   - A write that fails may have happened, which the ledger allows for.
//     [ledger.ErrConflict] always means that it did not.
//   - Scans are paged, and go on if the server expires their place in the list.
//   - Stores with different names may share a namespace, with other ConfigMaps too.
//
// # Stored format
//
// Each key, so each of a ledger's owners, is one ConfigMap. Its name is the store's,
// a hyphen, and the first 20 bytes of the key's SHA-256 in hexadecimal:
//
//	metadata:
//	  name: machines-2c70e12b7a0646f92279f427c7b38e7334d8e538
//	  labels:
//	    sexton-store: machines
//	  annotations:
//	    sexton-format: "1"
//	    sexton-replaces: "4711" # the resourceVersion before this write, or 0
//	data:
//	  key: key
//	  value: value
//
// A key or value that is not UTF-8, or has control characters, is under binaryData
// instead. A write replaces the whole object, with any labels that others have added.
// To see the records, or back them up:
//
//	kubectl get configmaps -n my-operator -l sexton-store=machines -o yaml
//
// A ConfigMap that has a record's name and another format fails each call that reads
// it, with an error that names it.
//
// # Limits
//
// A key and its value must fit in 1 MiB together.
//
// It suits up to about 5,000 owners, counting the released ones that the ledger
// remembers for its Retain. A scan reads all of the store's records into memory,
// whatever its prefix, so give each ledger a store of its own. The records count
// towards a ResourceQuota on ConfigMaps, and every controller that caches all
// ConfigMaps holds them too.
//
// Restoring the cluster's etcd from a snapshot reuses revisions, so stop the replicas first.
package kubestore
