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
      # Imports point down the tree in docs/architecture.md. Each rule lists what its files may import from this module.
      # Tests may import upward, to run a part inside a whole node.
      rules:
        # The broker, from the bottom up.
        base:
          list-mode: lax
          files: ["${config-path}/base/**", "!$test"]
          allow: [
            &base github.com/kserve-broker/kserve/base,
          ]
          deny: &upward
            - &own {pkg: github.com/kserve-broker/kserve, desc: imports point down the tree in docs/architecture.md}
        config:
          list-mode: lax
          files: ["${config-path}/config/**", "!$test"]
          allow: [
            *base,
            &config github.com/kserve-broker/kserve/config,
          ]
          deny: *upward
        protocol:
          list-mode: lax
          files: ["${config-path}/protocol/**", "!$test"]
          allow: [
            *base, *config,
            &protocol github.com/kserve-broker/kserve/protocol,
          ]
          deny: *upward
        log:
          list-mode: lax
          files: ["${config-path}/log/**", "!$test"]
          allow: [
            *base, *config, *protocol,
            &log github.com/kserve-broker/kserve/log,
          ]
          deny: *upward
        cluster:
          list-mode: lax
          files: ["${config-path}/cluster/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log,
            &cluster github.com/kserve-broker/kserve/cluster,
          ]
          deny: *upward
        coordinator:
          list-mode: lax
          files: ["${config-path}/coordinator/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster,
            &coordinator github.com/kserve-broker/kserve/coordinator,
          ]
          deny: *upward
        security:
          list-mode: lax
          files: ["${config-path}/security/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator,
            &security github.com/kserve-broker/kserve/security,
          ]
          deny: *upward
        handlers:
          list-mode: lax
          files: ["${config-path}/handlers/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security,
            &handlers github.com/kserve-broker/kserve/handlers,
          ]
          deny: *upward
        # What is built around the broker, from the bottom up.
        apierr:
          list-mode: lax
          files: ["${config-path}/internal/apierr/**", "!$test"]
          deny: *upward
        admin:
          list-mode: lax
          files: ["${config-path}/internal/admin/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers,
            &apierr github.com/kserve-broker/kserve/internal/apierr,
            &admin github.com/kserve-broker/kserve/internal/admin,
          ]
          deny: *upward
        fault:
          list-mode: lax
          files: ["${config-path}/internal/fault/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *apierr, *admin,
            &fault github.com/kserve-broker/kserve/internal/fault,
          ]
          deny: *upward
        observe:
          list-mode: lax
          files: ["${config-path}/internal/observe/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *apierr, *admin, *fault,
            &observe github.com/kserve-broker/kserve/internal/observe,
          ]
          deny: *upward
        # Backups and repairs write data directories, so datadir lies below them although it is one of the packages of node/.
        state:
          list-mode: lax
          files: ["${config-path}/internal/state/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *apierr, *admin, *fault, *observe,
            &state github.com/kserve-broker/kserve/internal/state,
            &datadir github.com/kserve-broker/kserve/internal/node/datadir,
          ]
          deny: *upward
        web:
          list-mode: lax
          files: ["${config-path}/internal/web/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *apierr, *admin, *fault, *observe,
            *state,
            &web github.com/kserve-broker/kserve/internal/web,
          ]
          deny: *upward
        node:
          list-mode: lax
          files: ["${config-path}/internal/node/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *apierr, *admin, *fault, *observe,
            *state, *web,
            &node github.com/kserve-broker/kserve/internal/node,
          ]
          deny: *upward
        cli:
          list-mode: lax
          files: ["${config-path}/internal/cli/**", "${config-path}/cmd/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *apierr, *admin, *fault, *observe,
            *state, *web, *node,
            &cli github.com/kserve-broker/kserve/internal/cli,
          ]
          deny: *upward
        sim:
          list-mode: lax
          files: ["${config-path}/internal/sim/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *apierr, *admin, *fault, *observe,
            *state, *web, *node,
            &sim github.com/kserve-broker/kserve/internal/sim,
          ]
          deny: *upward
        go-api:
          list-mode: lax
          files: ["${config-path}/*.go", "${config-path}/kservetest/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *apierr, *admin, *fault, *observe,
            *state, *web, *node,
            &api github.com/kserve-broker/kserve$,
          ]
          deny: *upward
        # A folder that has no floor above may import nothing of ours, until it is given one.
        new-folder:
          list-mode: lax
          files:
            - "${config-path}/**"
            - "!${config-path}/base/**"
            - "!${config-path}/config/**"
            - "!${config-path}/protocol/**"
            - "!${config-path}/log/**"
            - "!${config-path}/cluster/**"
            - "!${config-path}/coordinator/**"
            - "!${config-path}/security/**"
            - "!${config-path}/handlers/**"
            - "!${config-path}/internal/apierr/**"
            - "!${config-path}/internal/admin/**"
            - "!${config-path}/internal/fault/**"
            - "!${config-path}/internal/observe/**"
            - "!${config-path}/internal/state/**"
            - "!${config-path}/internal/web/**"
            - "!${config-path}/internal/node/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/internal/sim/**"
            - "!${config-path}/cmd/**"
            - "!${config-path}/kservetest/**"
            - "!${config-path}/compat_test/**"
            - "!${config-path}/examples/**"
            - "!${config-path}/*.go"
            - "!$test"
          deny: *upward
        # The order inside a floor. A file must pass every rule that names it.
        quorum:
          list-mode: lax
          files: ["${config-path}/cluster/quorum/**", "!$test"]
          allow: [*base, *config, *protocol, *log]
          deny: *upward
        metadata:
          list-mode: lax
          files: ["${config-path}/cluster/metadata/**", "!$test"]
          allow: [*base, *config, *protocol, *log]
          deny: *upward
        advertise:
          list-mode: lax
          files: ["${config-path}/cluster/advertise/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log,
            &metadata github.com/kserve-broker/kserve/cluster/metadata,
          ]
          deny: *upward
        controller:
          list-mode: lax
          files: ["${config-path}/cluster/controller/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *metadata,
            &quorum github.com/kserve-broker/kserve/cluster/quorum,
          ]
          deny: *upward
        membership:
          list-mode: lax
          files: ["${config-path}/cluster/membership/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *metadata, *quorum,
            &controller github.com/kserve-broker/kserve/cluster/controller,
          ]
          deny: *upward
        replica:
          list-mode: lax
          files: ["${config-path}/cluster/replica/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *metadata, *controller,
            &replica github.com/kserve-broker/kserve/cluster/replica,
          ]
          deny: *upward
        isr:
          list-mode: lax
          files: ["${config-path}/cluster/replica/isr/**", "!$test"]
          allow: [*base, *config, *protocol, *log, *metadata, *controller]
          deny:
            - *own
            - {pkg: sync, desc: &pure "the rules are functions of values, and their caller does the locking and the I/O"}
            - {pkg: context, desc: *pure}
            - {pkg: os, desc: *pure}
            - {pkg: net, desc: *pure}
        group:
          list-mode: lax
          files: ["${config-path}/coordinator/group/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster,
            &coordinator-only github.com/kserve-broker/kserve/coordinator$,
            &flexible github.com/kserve-broker/kserve/coordinator/flexible,
            &group github.com/kserve-broker/kserve/coordinator/group,
            &share github.com/kserve-broker/kserve/coordinator/share$,
          ]
          deny: *upward
        txn:
          list-mode: lax
          files: ["${config-path}/coordinator/txn/**", "!$test"]
          allow: [
            *base, *config, *protocol, *log, *cluster, *coordinator-only, *flexible,
            &txn github.com/kserve-broker/kserve/coordinator/txn,
          ]
          deny: *upward
        web-server:
          list-mode: lax
          files: ["${config-path}/internal/web/*.go", "!$test"]
          allow: [*base]
          deny: *upward
        datadir:
          list-mode: lax
          files: ["${config-path}/internal/node/datadir/**", "!$test"]
          allow: [*base, *config]
          deny: *upward
        # A node knows nothing of HTTP, or of the other nodes in its process.
        broker:
          list-mode: lax
          files: ["${config-path}/internal/node/broker/**", "!$test"]
          allow: [*base, *config, *protocol, *log, *cluster, *coordinator, *security, *handlers, *fault, *observe, *datadir]
          deny: *upward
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
