package methods

import "foreign/api"

type meter interface{ MeterWatcher() (api.Watcher, error) }

func mockIsNoEvidence(m meter) {
	m.MeterWatcher() // want `discarded`
}

//line mocks_test.go:11
type mockMeter struct{ w api.Watcher }

func (m mockMeter) MeterWatcher() (api.Watcher, error) { return m.w, nil }
