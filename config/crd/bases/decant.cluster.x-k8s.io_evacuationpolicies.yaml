---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: evacuationpolicies.decant.cluster.x-k8s.io
spec:
  group: decant.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: EvacuationPolicy
    listKind: EvacuationPolicyList
    plural: evacuationpolicies
    singular: evacuationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .status.conditions[?(@.type=="LinstorReachable")].status
      name: Reachable
      type: string
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Active")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: EvacuationPolicy turns decant on for clusters. With none, decant
          touches nothing.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: EvacuationPolicySpec selects clusters and says how their
              nodes are emptied.
            properties:
              attachedVolumeReattachTimeout:
                default: 5m
                description: |-
                  attachedVolumeReattachTimeout is how long, from the release of pre-drain, a copy waits to see where
                  a running pod goes. 0s does not wait. The default is 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s or 5m
                  rule: self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                    && duration(self) >= duration('0s'))
              clusterSelector:
                description: |-
                  clusterSelector selects Clusters in this namespace; {} selects all of them.
                  If two policies select one Cluster, the older one governs it.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: operator must be In or NotIn with values, or Exists or
                    DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    (has(e.values) && size(e.values) > 0) ? e.operator in [''In'',
                    ''NotIn''] : e.operator in [''Exists'', ''DoesNotExist''])'
              linstor:
                description: |-
                  linstor says how to reach the cluster's LINSTOR controller. Left out, it is reached by port-forward
                  as Piraeus installs it, with or without API TLS.
                properties:
                  disabled:
                    description: disabled says that the cluster has no LINSTOR. Removals
                      are blocked while it has LINSTOR volumes.
                    type: boolean
                  service:
                    description: |-
                      service is the LINSTOR controller's Service in the workload cluster.
                      The default is piraeus-datastore/linstor-controller.
                    properties:
                      name:
                        description: name is the Service's name. The default is linstor-controller.
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a Service
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      namespace:
                        description: namespace is the Service's namespace. The default
                          is piraeus-datastore.
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a namespace
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      port:
                        description: |-
                          port is one of the Service's ports. The default is the one named secure-api, or else the one named api.
                          TLS is used if the port is named secure-api, or if tlsSecretRef is set.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                    type: object
                  tlsSecretRef:
                    description: |-
                      tlsSecretRef names a Secret with the CA to trust (ca.crt), a client certificate (tls.crt and tls.key), or both.
                      Left out, a Service with TLS is reached with the Piraeus operator's client certificate, and an https url
                      with the system's CAs and no certificate.
                    properties:
                      cluster:
                        default: Management
                        description: |-
                          cluster says where the Secret is. With Management, the default, it is in the policy's namespace.
                          With Workload, each governed cluster has its own, in the namespace of service (with url, in piraeus-datastore).
                        enum:
                        - Management
                        - Workload
                        type: string
                      name:
                        description: name is the Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a Secret, with no namespace
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    required:
                    - name
                    type: object
                  tokenSecretRef:
                    description: tokenSecretRef names a Secret whose key token holds
                      a bearer token. Left out, none is sent.
                    properties:
                      cluster:
                        default: Management
                        description: |-
                          cluster says where the Secret is. With Management, the default, it is in the policy's namespace.
                          With Workload, each governed cluster has its own, in the namespace of service (with url, in piraeus-datastore).
                        enum:
                        - Management
                        - Workload
                        type: string
                      name:
                        description: name is the Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a Secret, with no namespace
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    required:
                    - name
                    type: object
                  url:
                    description: |-
                      url is the address of the LINSTOR controller, such as http://linstor.example.com:3370. Only the Secrets
                      named here are used with it. Left out, decant port-forwards to a ready pod of service.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be http://HOST[:PORT] or https://HOST[:PORT],
                        with no path and no credentials
                      rule: self.matches('^https?://[^/?#@ ]+/?$') && isURL(self)
                type: object
                x-kubernetes-validations:
                - message: disabled excludes url, service, tlsSecretRef and tokenSecretRef
                  rule: '!(has(self.disabled) && self.disabled) || !(has(self.url)
                    || has(self.service) || has(self.tlsSecretRef) || has(self.tokenSecretRef))'
                - message: url and service exclude each other
                  rule: '!(has(self.url) && has(self.service))'
                - message: tlsSecretRef and tokenSecretRef need an https url
                  rule: '!has(self.url) || self.url.startsWith(''https://'') || !(has(self.tlsSecretRef)
                    || has(self.tokenSecretRef))'
              machineSelector:
                description: machineSelector selects the Machines to protect. Left
                  out, all are protected.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: operator must be In or NotIn with values, or Exists or
                    DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    (has(e.values) && size(e.values) > 0) ? e.operator in [''In'',
                    ''NotIn''] : e.operator in [''Exists'', ''DoesNotExist''])'
              maxConcurrentEvacuations:
                anyOf:
                - type: integer
                - type: string
                default: 1
                description: |-
                  maxConcurrentEvacuations is how many nodes of a cluster are emptied at once: a count, or a percentage
                  of its protected Machines, rounded up. 0 is unlimited. The default is 1.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count of 0 or more, or a percentage from 1% to
                    100%
                  rule: 'type(self) == int ? (self >= 0 && self <= 2147483647) : self.matches(''^(100|[1-9][0-9]?)%$'')'
              maxConcurrentSyncs:
                default: 8
                description: maxConcurrentSyncs is how many copies decant runs at
                  once in a cluster. 0 is unlimited. The default is 8.
                format: int32
                minimum: 0
                type: integer
              maxConcurrentSyncsPerNode:
                default: 4
                description: maxConcurrentSyncsPerNode is how many copies decant runs
                  at once onto one node. 0 is unlimited. The default is 4.
                format: int32
                minimum: 0
                type: integer
              minReplicas:
                description: |-
                  minReplicas lets a node go although no other node can take a replica, as long as this many UpToDate
                  copies remain (or all of them, for a volume that has fewer). The replica is then owed, and placed as soon
                  as a node can take it. Left out, such a removal is blocked.
                format: int32
                minimum: 1
                type: integer
              observeOnly:
                description: |-
                  observeOnly takes the hooks off live Machines and only reports what a removal would do.
                  A Machine that is already held finishes its removal.
                type: boolean
              offlineGracePeriod:
                default: 5m
                description: |-
                  offlineGracePeriod is how long a deleted Machine's node is seen dead before its replicas are rebuilt
                  without it. It starts again if LINSTOR was unreachable. The default is 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s or 5m
                  rule: self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                    && duration(self) >= duration('0s'))
              paused:
                description: |-
                  paused keeps every hook in place and changes nothing in the workload cluster or in LINSTOR.
                  Copies that have begun run to their end.
                type: boolean
              snapshots:
                default: Hold
                description: |-
                  snapshots says what happens to a snapshot whose last copy is on a leaving node. Hold, the default, blocks
                  the removal. Discard deletes the snapshot. Move ships it; LINSTOR can lose a snapshot whose shipment fails.
                enum:
                - Hold
                - Move
                - Discard
                type: string
              unattachedVolumeAttachTimeout:
                default: 5m
                description: |-
                  unattachedVolumeAttachTimeout is how long, from the release of pre-drain, a copy waits to see where
                  a Pending pod goes. 0s does not wait. The default is 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s or 5m
                  rule: self == '0' || (self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                    && duration(self) >= duration('0s'))
            required:
            - clusterSelector
            type: object
          status:
            description: EvacuationPolicyStatus reports which clusters a policy governs.
            properties:
              clusters:
                description: clusters are the Clusters that this policy governs.
                items:
                  description: GovernedCluster is a Cluster that a policy governs.
                  properties:
                    conditions:
                      description: conditions has the type LinstorReachable, which
                        is checked every two minutes. Its message gives the cause
                        of a failure.
                      items:
                        description: Condition contains details for one aspect of
                          the current state of this API Resource.
                        properties:
                          lastTransitionTime:
                            description: |-
                              lastTransitionTime is the last time the condition transitioned from one status to another.
                              This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                            format: date-time
                            type: string
                          message:
                            description: |-
                              message is a human readable message indicating details about the transition.
                              This may be an empty string.
                            maxLength: 32768
                            type: string
                          observedGeneration:
                            description: |-
                              observedGeneration represents the .metadata.generation that the condition was set based upon.
                              For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                              with respect to the current state of the instance.
                            format: int64
                            minimum: 0
                            type: integer
                          reason:
                            description: |-
                              reason contains a programmatic identifier indicating the reason for the condition's last transition.
                              Producers of specific condition types may define expected values and meanings for this field,
                              and whether the values are considered a guaranteed API.
                              The value should be a CamelCase string.
                              This field may not be empty.
                            maxLength: 1024
                            minLength: 1
                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                            type: string
                          status:
                            description: status of the condition, one of True, False,
                              Unknown.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: type of condition in CamelCase or in foo.example.com/CamelCase.
                            maxLength: 316
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                            type: string
                        required:
                        - lastTransitionTime
                        - message
                        - reason
                        - status
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    linstorVersion:
                      description: linstorVersion is the version of its LINSTOR controller,
                        while that is reachable.
                      type: string
                    name:
                      description: name is the Cluster's name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditions:
                description: conditions has the types Active and LinstorReachable.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
