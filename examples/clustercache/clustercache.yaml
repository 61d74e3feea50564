# A relative path starts at this file's directory.
kubeconfig: ~/.kube/config

clusters:
  - name: staging # also its context, unless one is given
    resources:
      - v1/namespaces
      - v1/configmaps
      - apps/v1/deployments

  - name: production
    context: production-viewer
    namespace: shop
    resources:
      - v1/pods
      - apps/v1/deployments

# Used only with -leader-elect.
lease:
  cluster: staging
  namespace: default
  name: clustercache
  duration: 15s
