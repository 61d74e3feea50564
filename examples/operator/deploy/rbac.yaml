# This namespace holds the ledger. Deleting it loses the records.
apiVersion: v1
kind: Namespace
metadata: {name: machine-operator}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: machine-operator, namespace: machine-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: machine-operator}
rules:
  - {apiGroups: [sexton.example.com], resources: [machines], verbs: [list, watch, update]}
  - {apiGroups: [sexton.example.com], resources: [machines/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: machine-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-operator}
subjects: [{kind: ServiceAccount, name: machine-operator, namespace: machine-operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: machine-operator, namespace: machine-operator}
rules:
  # The ledger.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}
  # The manager's leader election.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: machine-operator, namespace: machine-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-operator}
subjects: [{kind: ServiceAccount, name: machine-operator, namespace: machine-operator}]
