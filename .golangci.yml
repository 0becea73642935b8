version: "2"

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - ginkgolinter
    - gocheckcompilerdirectives
    - gocritic
    - gocyclo
    - godot
    - importas
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
    - whitespace
  settings:
    depguard:
      rules:
        product:
          files: ["!$test", "!${config-path}/test/**"]
          deny:
            - pkg: github.com/decant-project/decant/test
              desc: the product imports no test support
        judges:
          files:
            - ${config-path}/test/linstorsim/**
            - ${config-path}/test/referee/**
            - ${config-path}/test/standin/**
          deny:
            - pkg: github.com/decant-project/decant/clusterapi
              desc: the simulated world shares no decision code with the product
            - pkg: github.com/decant-project/decant/controllers
              desc: the simulated world shares no decision code with the product
            - pkg: github.com/decant-project/decant/evacuation
              desc: the simulated world shares no decision code with the product
            - pkg: github.com/decant-project/decant/internal
              desc: the simulated world shares no decision code with the product
    ginkgolinter:
      forbid-focus-container: true
      # It takes Expect(a == b).To(Equal(wanted)) for a claim that a equals b.
      suppress-compare-assertion: true
    gocyclo:
      min-complexity: 25
    importas:
      alias:
        - {pkg: k8s.io/api/apps/v1, alias: appsv1}
        - {pkg: k8s.io/api/core/v1, alias: corev1}
        - {pkg: k8s.io/api/storage/v1, alias: storagev1}
        - {pkg: k8s.io/apimachinery/pkg/api/errors, alias: apierrors}
        - {pkg: k8s.io/apimachinery/pkg/apis/meta/v1, alias: metav1}
        - {pkg: sigs.k8s.io/cluster-api/api/core/v1beta2, alias: clusterv1}
        - {pkg: sigs.k8s.io/controller-runtime, alias: ctrl}
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowed-packages:
                - github.com/onsi/ginkgo/v2
                - github.com/onsi/gomega
                - github.com/onsi/gomega/gstruct
        - name: context-as-argument
          arguments:
            - allow-types-before: "*testing.T,*rapid.T"
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      # A spec reads better with the name that its helper is about, even if that is always the same.
      - {path: _test\.go$, linters: [unparam], text: always receives}

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/decant-project/decant

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
