package boltstore

import bolt "go.etcd.io/bbolt"

// SetCommit replaces how s commits, to stand in for a disk that fails.
func (s *Store) SetCommit(commit func(*bolt.Tx) error) { s.commitTx = commit }
