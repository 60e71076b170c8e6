version: "2"

run:
  build-tags: [ecosystem]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      # A failed Close of a file or socket loses nothing: durability comes from Sync, which is checked.
      exclude-functions:
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (github.com/kserve-broker/kserve/base/vfs.File).Close
        - (*github.com/kserve-broker/kserve.Cluster).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unused-parameter
    depguard:
      # Imports point down the table in docs/architecture.md. Each rule lists what a layer may
      # take from this module; tests may look upward, to run a part inside a whole node.
      rules:
        leaves:
          list-mode: lax
          files: ["**/config/**", "**/base/vfs/**", "**/base/memnet/**", "**/base/wire/**", "**/base/backoff/**", "**/internal/observe/lag/**", "**/base/visible/**", "**/internal/node/datadir/**", "**/base/setaside/**", "!$test"]
          allow:
            - github.com/kserve-broker/kserve/config
            - github.com/kserve-broker/kserve/base/vfs
            - github.com/kserve-broker/kserve/base/wire
            - github.com/kserve-broker/kserve/base/backoff
          deny: &upward
            - pkg: github.com/kserve-broker/kserve
              desc: imports point down the package table in docs/architecture.md
        protocol:
          list-mode: lax
          files: ["${config-path}/protocol/**", "!$test"]
          allow:
            - github.com/kserve-broker/kserve/protocol
          deny: *upward
        fault:
          list-mode: lax
          files: ["${config-path}/internal/fault/**", "!$test"]
          allow:
            - github.com/kserve-broker/kserve/config
            - github.com/kserve-broker/kserve/base/vfs
            - github.com/kserve-broker/kserve/protocol
          deny: *upward
        log:
          list-mode: lax
          files: ["${config-path}/log/**", "!$test"]
          allow:
            - github.com/kserve-broker/kserve/config
            - github.com/kserve-broker/kserve/base/vfs
            - github.com/kserve-broker/kserve/base/setaside
            - github.com/kserve-broker/kserve/base/wire
            - github.com/kserve-broker/kserve/base/backoff
            - github.com/kserve-broker/kserve/protocol
            - github.com/kserve-broker/kserve/log
          deny: *upward
        cluster:
          list-mode: lax
          files: ["${config-path}/cluster/**", "!$test"]
          allow:
            - github.com/kserve-broker/kserve/config
            - github.com/kserve-broker/kserve/base/vfs
            - github.com/kserve-broker/kserve/base/setaside
            - github.com/kserve-broker/kserve/base/wire
            - github.com/kserve-broker/kserve/base/backoff
            - github.com/kserve-broker/kserve/protocol
            - github.com/kserve-broker/kserve/log
            - github.com/kserve-broker/kserve/cluster
          deny: *upward
        coordinator:
          list-mode: lax
          files: ["${config-path}/coordinator/**", "!$test"]
          allow:
            - github.com/kserve-broker/kserve/config
            - github.com/kserve-broker/kserve/base/backoff
            - github.com/kserve-broker/kserve/protocol
            - github.com/kserve-broker/kserve/cluster
            - github.com/kserve-broker/kserve/coordinator
          deny: *upward
        security:
          list-mode: lax
          files: ["${config-path}/security/**", "!$test"]
          allow:
            - github.com/kserve-broker/kserve/config
            - github.com/kserve-broker/kserve/base/vfs
            - github.com/kserve-broker/kserve/base/backoff
            - github.com/kserve-broker/kserve/protocol
            - github.com/kserve-broker/kserve/cluster/metadata
            - github.com/kserve-broker/kserve/security
          deny: *upward
        handlers:
          list-mode: lax
          files: ["${config-path}/handlers/**", "!$test"]
          allow:
            - github.com/kserve-broker/kserve/config
            - github.com/kserve-broker/kserve/protocol
            - github.com/kserve-broker/kserve/log
            - github.com/kserve-broker/kserve/cluster
            - github.com/kserve-broker/kserve/coordinator
            - github.com/kserve-broker/kserve/security
          deny: *upward
        broker:
          list-mode: lax
          files: ["${config-path}/internal/node/broker/**", "!$test"]
          deny:
            - pkg: github.com/kserve-broker/kserve/internal/web/console
              desc: a node knows nothing of HTTP
            - pkg: github.com/kserve-broker/kserve/internal/node/fleet
              desc: a node knows nothing of the other nodes in its process
        console:
          list-mode: lax
          files: ["${config-path}/internal/web/console/**", "!$test"]
          deny:
            - pkg: github.com/kserve-broker/kserve/internal/node/fleet
              desc: the console declares the interfaces that it needs
        product:
          list-mode: lax
          files: ["!**/compat_test/**", "!**/examples/**"]
          deny:
            - pkg: github.com/IBM/sarama
              desc: other clients stay in compat_test, out of an embedding program's build
  exclusions:
    rules:
      - path: _test\.go
        linters: [unparam]

formatters:
  enable: [gofmt]
