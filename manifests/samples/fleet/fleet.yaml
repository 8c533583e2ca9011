# One value for every kiosk. A Record joins with `fleetRef: {name: kiosks}`.
apiVersion: splitkey.dev/v1alpha1
kind: Fleet
metadata:
  name: kiosks
spec:
  spaceRef: {name: demo}
  value: {version: "2.4", locale: en}
  overrides:
    - {name: germany, selector: {matchLabels: {country: de}}, value: {locale: de}}
  rollout:
    # These soaks suit a demonstration. Give real devices time to show a fault.
    steps:
      - {selector: {matchLabels: {ring: canary}}, soak: 3s}
      - {percent: 25, soak: 3s}
    timeout: 1m
    maxInFlight: {count: 1, per: shop}
