// Package catacombtest checks that a test's workers stop, and leave nothing behind.
//
//	func TestMain(m *testing.M) { catacombtest.Main(m) }
//
//	func TestCache(t *testing.T) {
//		t.Parallel()
//		cache, err := NewCache(catacombtest.Context(t))
//		require.NoError(t, err)
//		catacombtest.Own(t, cache)
//		// ...
//	}
//
// Every wait is bounded: by ten seconds, or by fifteen minutes of a
// [testing/synctest] bubble's time. One that runs out fails the test with a
// [catacomb.StuckError], which says who is blocked and where.
package catacombtest
