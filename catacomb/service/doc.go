// Package service runs HTTP servers and child processes under a catacomb, so that
// each stops with its owner and leaves nothing behind.
//
//	listener, err := net.Listen("tcp", "localhost:8080")
//	if err != nil {
//		return err
//	}
//	return service.Serve(c, service.HTTP{Name: "api", Server: &http.Server{Handler: mux}, Listener: listener})
//
// As with [catacomb.Catacomb.Keep], a service that ends early fails its catacomb, and
// does not keep it alive. A stop is orderly for Grace, and forced after that. Force is
// logged, and is not a failure.
package service
