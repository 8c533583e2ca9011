# How thermostats' keys are named, who writes each half, and what counts as Ready.
apiVersion: splitkey.dev/v1alpha1
kind: RecordKind
metadata:
  name: com.example.thermostat
spec:
  qualifiers: [{name: site}, {name: device}]
  writers: {spec: operator, status: agent}
  schema:
    spec:
      type: object
      required: [target]
      properties:
        target: {type: number, description: The temperature to hold in degrees Celsius.}
  readyWhen: {path: /state, in: [ready]}
  failedWhen: {path: /state, in: [failed], messagePath: /error}
