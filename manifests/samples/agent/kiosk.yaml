# A kind whose readyWhen and failedWhen fit the answers of splitkey-agent, and one Record of it.
apiVersion: splitkey.dev/v1alpha1
kind: RecordKind
metadata:
  name: com.example.kiosk
spec:
  qualifiers: [{name: site}, {name: device}]
  writers: {spec: operator, status: agent}
  schema:
    spec:
      type: object
      required: [version]
      properties:
        version: {type: string, description: The version of the kiosk's content.}
        locale: {type: string, description: The language that the kiosk starts in.}
        rebootAt: {type: string, format: date-time, description: Set this to the present time to reboot the kiosk once.}
  readyWhen: {path: /state, in: [ready]}
  failedWhen: {path: /state, in: [failed], messagePath: /error}
---
# Goes to the key com_example_kiosk.berlin.lobby.spec.
apiVersion: splitkey.dev/v1alpha1
kind: Record
metadata:
  name: lobby-kiosk
spec:
  spaceRef: {name: demo}
  kind: com.example.kiosk
  qualifiers: {site: berlin, device: lobby}
  value: {version: "2.4", locale: en}
