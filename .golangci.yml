version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(After|AfterFunc|NewTimer|NewTicker|Tick|Timer\.Reset)$
          msg: use internal/pause, whose doc says why
    staticcheck:
      checks:
        - all
        # These are off by default.
        - -ST1000
        - -ST1003
        - -ST1016
        - -ST1020
        - -ST1021
        - -ST1022
        # These analyse every function of every dependency, which takes minutes for Kubernetes.
        - -S1011
        - -SA4017
        - -SA4018
        - -SA4023
        - -SA5012
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: _test\.go$|(^|/)examples/|(^|/)internal/pause/
      # These arm a timer only outside a synctest bubble.
      - linters: [forbidigo]
        path: (^|/)(internal/lockcheck/host_timer|lockorder/lockordertest/lockordertest)\.go$

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
