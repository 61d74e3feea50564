module github.com/sexton/sexton

go 1.26.0

require (
	github.com/petermattis/goid v0.0.0-20250813065127-a731cc31b4fe
	github.com/stretchr/testify v1.10.0
	go.etcd.io/bbolt v1.4.2
	go.uber.org/goleak v1.3.0
	go.yaml.in/yaml/v3 v3.0.2
	golang.org/x/sync v0.19.0
	golang.org/x/sys v0.41.0
	golang.org/x/tools v0.42.0
	gopkg.in/tomb.v2 v2.0.0-20161208151619-d5d1b5820637
)

require (
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/kr/text v0.2.0 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	golang.org/x/mod v0.33.0 // indirect
	golang.org/x/net v0.50.0 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)
