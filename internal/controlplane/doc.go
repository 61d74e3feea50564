// Package controlplane runs a real etcd and kube-apiserver on loopback, for the
// tests and demos of every module. It uses only the standard library, so that it
// adds nothing to their requirements.
//
//	plane := controlplane.ForTest(t)
//	cfg, err := clientcmd.BuildConfigFromFlags("", plane.Server.AdminKubeconfig)
//
// RBAC is on. There is no controller manager, scheduler or node, so nothing
// collects garbage or finishes deleting a namespace.
//
// On Linux the servers die with the program that started them, even if it is
// killed. Elsewhere, only [Plane.Close] ends them.
package controlplane
