# Goes to the key com_example_thermostat.berlin.lobby.spec.
apiVersion: splitkey.dev/v1alpha1
kind: Record
metadata:
  name: lobby
spec:
  spaceRef: {name: demo}
  kind: com.example.thermostat
  qualifiers: {site: berlin, device: lobby}
  value: {target: 21}
---
apiVersion: splitkey.dev/v1alpha1
kind: Record
metadata:
  name: kitchen
spec:
  spaceRef: {name: demo}
  kind: com.example.thermostat
  qualifiers: {site: berlin, device: kitchen}
  value: {target: 19}
