package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Do sends a request as the administrator, and returns the answer. The body is YAML,
// and need not give its kind. A status other than 2xx is an error.
func (s *APIServer) Do(ctx context.Context, method, path, body string) (string, error) {
	return s.send(ctx, s.plane.AdminToken, method, path, body)
}

func (s *APIServer) send(ctx context.Context, token, method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/yaml")
	response, err := s.plane.transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}

// NewNamespace makes a namespace in which [User] may do only what rules allow, and
// returns its name once they are in force. They are the YAML of a Role's rules,
// which is named "user".
func (s *APIServer) NewNamespace(ctx context.Context, rules string) (string, error) {
	name := "test-" + strings.ToLower(rand.Text()[:8])
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/"
	for _, object := range []struct{ path, body string }{
		{"/api/v1/namespaces", "metadata: {name: " + name + "}"},
		{rbac + name + "/roles", "metadata: {name: user}\nrules:\n" + rules},
		{rbac + name + "/rolebindings", "{metadata: {name: user}, roleRef: {kind: Role, name: user}, subjects: [{kind: User, name: " + User + "}]}"},
	} {
		if _, err := s.Do(ctx, http.MethodPost, object.path, object.body); err != nil {
			return "", err
		}
	}
	// The server authorizes from a cache, which lags.
	return name, s.await(ctx, "the role in "+name, func(ctx context.Context) error {
		here, err := s.countRules(ctx, name)
		if err != nil {
			return err
		}
		elsewhere, err := s.countRules(ctx, "kube-node-lease")
		if err == nil && here <= elsewhere {
			err = errors.New("it is not in force")
		}
		return err
	})
}

// countRules returns how many rules apply to User in a namespace.
func (s *APIServer) countRules(ctx context.Context, namespace string) (int, error) {
	const path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
	review, err := s.send(ctx, s.plane.UserToken, http.MethodPost, path, "spec: {namespace: "+namespace+"}")
	return strings.Count(review, `"verbs"`), err
}
