package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
)

// writeCredentials makes them once, so that clients outlive a server's restart.
func (p *Plane) writeCredentials() error {
	certificate, key, err := selfSigned()
	if err != nil {
		return err
	}
	p.CA = certificate
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	// It uses no proxy, and leaves no connection behind.
	p.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}

	tokens := fmt.Appendf(nil, "%s,admin,admin,system:masters\n%s,%s,%[3]s\n", p.AdminToken, p.UserToken, User)
	return errors.Join(
		os.WriteFile(p.Path("tls.crt"), certificate, 0o600),
		os.WriteFile(p.Path("tls.key"), key, 0o600),
		os.WriteFile(p.Path("tokens.csv"), tokens, 0o600),
	)
}

// selfSigned returns a certificate for 127.0.0.1 and its key, in PEM.
func selfSigned() (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "local control plane"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	if key, err = x509.MarshalECPrivateKey(private); err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), nil
}

const kubeconfig = `apiVersion: v1
kind: Config
clusters: [{name: local, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: local, user: {token: %q}}]
contexts: [{name: local, context: {cluster: local, user: local}}]
current-context: local
`

func (p *Plane) writeKubeconfig(path, url, token string) error {
	return os.WriteFile(path, fmt.Appendf(nil, kubeconfig, url, base64.StdEncoding.EncodeToString(p.CA), token), 0o600)
}
