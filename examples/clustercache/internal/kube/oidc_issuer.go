package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"
)

// issuerTimeout limits each of the two steps of a refresh.
const issuerTimeout = 10 * time.Second

// refresh returns an OIDC provider's config with new tokens from its issuer. A config
// that comes with an error must be kept too, since the old refresh token may be used up.
func refresh(ctx context.Context, config map[string]string) (map[string]string, error) {
	for _, key := range []string{"refresh-token", "idp-issuer-url", "client-id"} {
		if config[key] == "" {
			return nil, fmt.Errorf("the kubeconfig has no %s", key)
		}
	}
	ca, err := base64.StdEncoding.DecodeString(config["idp-certificate-authority-data"])
	if err != nil {
		return nil, fmt.Errorf("idp-certificate-authority-data: %w", err)
	}
	tls, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: config["idp-certificate-authority"], CAData: ca}})
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tls}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: issuerTimeout}

	app := oauth2.Config{ClientID: config["client-id"], ClientSecret: config["client-secret"]}
	if app.Endpoint.TokenURL, err = tokenURL(ctx, client, config["idp-issuer-url"]); err != nil {
		return nil, err
	}
	// The issuer may use the token up whether or not its answer is read, so this step
	// outlasts the request that needed it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), issuerTimeout)
	defer cancel()
	token, err := app.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, client), &oauth2.Token{RefreshToken: config["refresh-token"]}).Token()
	if err != nil {
		return nil, err
	}
	config = maps.Clone(config)
	config["refresh-token"] = token.RefreshToken
	id, _ := token.Extra("id_token").(string)
	if id == "" {
		return config, errors.New("the issuer's answer has no id_token")
	}
	config["id-token"] = id
	return config, nil
}

func tokenURL(ctx context.Context, client *http.Client, issuer string) (string, error) {
	url := strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var discovery struct {
		TokenURL string `json:"token_endpoint"`
	}
	if json.NewDecoder(response.Body).Decode(&discovery) != nil || discovery.TokenURL == "" {
		return "", fmt.Errorf("%s gave %s, and no token_endpoint", url, response.Status)
	}
	return discovery.TokenURL, nil
}
