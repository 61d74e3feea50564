apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.sexton.example.com
spec:
  group: sexton.example.com
  names: {kind: Machine, plural: machines, singular: machine}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Instance, type: string, jsonPath: .status.instanceID}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Waiting for, type: string, jsonPath: .status.waitingFor}
      schema:
        openAPIV3Schema:
          description: An EC2 network interface, and an instance that is attached to it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [subnetID, imageID, instanceType]
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: "the spec cannot be changed: make a new Machine"}
              properties:
                subnetID: {type: string, pattern: ^subnet-, maxLength: 64}
                imageID: {type: string, pattern: ^ami-, maxLength: 64}
                instanceType: {type: string, minLength: 1, maxLength: 64}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Pending, Ready, Failed, Deleting]}
                waitingFor: {type: string}
                interfaceID: {type: string}
                instanceID: {type: string}
