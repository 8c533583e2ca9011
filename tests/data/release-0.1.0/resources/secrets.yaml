apiVersion: v1
items:
- apiVersion: v1
  data:
    password: b25seS1hbi1leGFtcGxl
  kind: Secret
  metadata:
    annotations:
      splitkey.dev/replicated: '{"format":1,"object":"15dfa52e2db11b21","state":"Synced","version":"1.2.b8b89f22","base":"0.0.0","origin":"eu","at":1798278278,"fingerprint":"afa8a66d20f03d5a5c338dc334299240"}'
      splitkey.dev/source: eu
    creationTimestamp: "2026-12-26T09:44:38Z"
    labels:
      splitkey.dev/replicate: fleet
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:splitkey.dev/source: {}
          f:labels:
            f:splitkey.dev/replicate: {}
        f:stringData:
          f:password: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-26T09:44:38Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:splitkey.dev/replicated: {}
      manager: splitkey
      operation: Update
      time: "2026-12-26T09:44:38Z"
    name: database
    namespace: eu
    resourceVersion: "387"
    uid: 685718fd-6bd7-451a-a1a7-be9ff0c63744
  type: Opaque
- apiVersion: v1
  data:
    identity: c3BsaXRrZXktaWRlbnRpdHktdjE6dEorelRYY0xRTE5COUtVTlNHejlZenFleno3Qm8wZEd6UjdPTDY5SDRYdz0=
    ledger: eyJmb3JtYXQiOjEsImxlZGdlciI6eyJzZXNzaW9uIjoxNzk4Mjc4Mjc2LCJsZWFzZSI6eyJob2xkZXIiOiJ1cyIsImF0IjoiMS4wLmI4Yjg5ZjIyIiwiZmxvb3IiOiIwLjAuMCIsImxpbmVhZ2UiOiIxLjAuYjhiODlmMjIiLCJlYXJsaWVyIjpbXX0sImZvcmsiOm51bGwsInJlYWNoZWQiOiIxLjUuYjhiODlmMjIiLCJmbG9vciI6IjAuMC4wIiwiYWdyZWVkIjoiMS41LmI4Yjg5ZjIyIiwiYW5ub3VuY2VkIjp7InVzIjp7ImlkZW50aXR5IjoiNWZmZGQxMzU2Y2U5NjQ3OCIsInNlc3Npb24iOjE3OTgyNzgyNzcsInNlYWxpbmciOiJkNjExNWU5Y2JiNTUzYmUxNDI1OTViNjcwOTI1NDc5MjEyNGFmOTNkNTI3YmI1ZWU4MDFjNjViNDA5MzZmNjZiIn19LCJsYXN0QXBwbGllZCI6eyJmcm9tIjoidXMiLCJhdCI6MTc5ODI3ODI4MX0sInRvbWJzdG9uZXMiOnsiY29uZmlnbWFwL2RlbGV0ZWQiOnsidmVyc2lvbiI6IjEuNS5iOGI4OWYyMiIsImJhc2UiOiIxLjMuYjhiODlmMjIiLCJvcmlnaW4iOiJ1cyIsImF0IjoxNzk4Mjc4MjgxfX19fQof+U7D8dwTSAAAAAAAAAABAAAAAAAAAAK4uJ8iAAAAAAAAAAEAAAAAAAAAAri4nyKgD/CjdkkHkgAAAAAAAAABAAAAAAAAAAS4uJ8iAAAAAAAAAAEAAAAAAAAABLi4nyL9gDMka+nUxQAAAAAAAAABAAAAAAAAAAW4uJ8iAAAAAAAAAAEAAAAAAAAABbi4nyI=
    previousSealingKey: c3BsaXRrZXktc2VhbGluZy12MTpjeXJLekxWL0FLcE9UQTNTNWJKNlBpQ1RLbEFqWWdGNnV2UlZQNTh4UlpVPQ==
    publicKey: ZWQyNTUxOTpPaEdJMGpuN3VITTBSQ0wzOTBTSFNSS1h5L21USjNsVFFSQ3Z2TzQ1Mzk4PQ==
    sealingKey: c3BsaXRrZXktc2VhbGluZy12MTpjeXJLekxWL0FLcE9UQTNTNWJKNlBpQ1RLbEFqWWdGNnV2UlZQNTh4UlpVPQ==
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T09:44:34Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:identity: {}
          f:ledger: {}
          f:previousSealingKey: {}
          f:publicKey: {}
          f:sealingKey: {}
        f:type: {}
      manager: unknown
      operation: Update
      time: "2026-12-26T09:44:41Z"
    name: splitkey-group-fleet
    namespace: eu
    resourceVersion: "417"
    uid: c36a8227-0bc9-4330-a290-91143dbdde4f
  type: splitkey.dev/member-state
- apiVersion: v1
  data:
    baseline.json: eyJ2ZXJzaW9uIjoxLCJrZXkiOiIxYzM1NTI1ZDZhMDM3ZGU5ODNmYzg2ZWMzYmNhYTVmMDgyNzI1MzA4NWNjYjQ4NDY2MjRjY2Q5YThlNDU4YzljIiwic2NvcGUiOiJ0aGUgc3RhY2sgc2hvcCBpbiB1cy1lYXN0LTEiLCJsYXN0QWNjZXB0YW5jZSI6ImVmMThhYzZmNzMwNmY0MzQiLCJwYXRocyI6WyJHcm91cE5hbWUiLCJTZWN1cml0eUdyb3VwRWdyZXNzWy0xOmFueTphbnk6MC4wLjAuMC8wXSIsIlZwY0lkIl0sInJlc291cmNlcyI6eyJEYXRhYmFzZSI6eyJiYXNpcyI6eyJpZGVudGl0eSI6ImJkY2Q2ZmZjZDRmMGNlN2MiLCJkZWNsYXJhdGlvbiI6IjYzYTU4ZmRmM2EyNjlmZjciLCJydWxlcyI6IjU5NTM4Yjk2NzU2ZTA0OTEiLCJkZXBsb3llZF9hdCI6MTc5ODI3ODI4Nn0sInBpbnMiOnsiMCI6WyJzIiwiZGM2NWNlYzZkNDIyMzQ2NiJdLCIxIjpbInMiLCI2OGYzMjY4OWNjNzI5ZGFkIl0sIjIiOlsicyIsImJjZmZjYTc0ZjQ4NTk5ODQiXX19LCJXZWIiOnsiYmFzaXMiOnsiaWRlbnRpdHkiOiI2OTlmODhjZmQ3ODI4YTA4IiwiZGVjbGFyYXRpb24iOiI0YmNmNDY3ZTliOThjZjE2IiwicnVsZXMiOiI1OTUzOGI5Njc1NmUwNDkxIiwiZGVwbG95ZWRfYXQiOjE3OTgyNzgyODZ9LCJwaW5zIjp7IjAiOlsicyIsImZmNDcxZjVlYmEzNWYxNGYiXSwiMSI6WyJzIiwiNjhmMzI2ODljYzcyOWRhZCJdLCIyIjpbInMiLCJiY2ZmY2E3NGY0ODU5OTg0Il19LCJhY2NlcHRlZCI6WyJkZTViNWY1YjMwNjdlNTc4Il19fX0=
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T09:44:49Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:baseline.json: {}
        f:metadata:
          f:ownerReferences:
            .: {}
            k:{"uid":"8da651e6-982a-4417-9dd0-a720c52bd23d"}: {}
        f:type: {}
      manager: unknown
      operation: Update
      time: "2026-12-26T09:44:54Z"
    name: accepted-drift-baseline
    namespace: shop
    ownerReferences:
    - apiVersion: splitkey.dev/v1alpha1
      kind: DriftWatch
      name: accepted
      uid: 8da651e6-982a-4417-9dd0-a720c52bd23d
    resourceVersion: "443"
    uid: d127238a-988c-4430-bbb8-488358f961f1
  type: splitkey.dev/drift-baseline
- apiVersion: v1
  data:
    AWS_ACCESS_KEY_ID: dGVzdA==
    AWS_SECRET_ACCESS_KEY: dGVzdA==
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T09:44:47Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:AWS_ACCESS_KEY_ID: {}
          f:AWS_SECRET_ACCESS_KEY: {}
        f:type: {}
      manager: kubectl-create
      operation: Update
      time: "2026-12-26T09:44:47Z"
    name: aws
    namespace: shop
    resourceVersion: "422"
    uid: 6b37e67c-c1e1-4d82-91f4-a70c66ce6c87
  type: Opaque
- apiVersion: v1
  data:
    baseline.json: eyJ2ZXJzaW9uIjoxLCJrZXkiOiIzNTQ4MTc4ZWYwZjVhN2EwNjRjN2NjOGQxYzk0MjNiZDMxZGY0NDY2ZmRkNmVlMDE0NGNlYjgzNWFjM2I5ZGVkIiwic2NvcGUiOiJ0aGUgc3RhY2sgc2hvcCBpbiB1cy1lYXN0LTEiLCJsYXN0QWNjZXB0YW5jZSI6bnVsbCwicGF0aHMiOlsiR3JvdXBOYW1lIiwiU2VjdXJpdHlHcm91cEVncmVzc1stMTphbnk6YW55OjAuMC4wLjAvMF0iLCJWcGNJZCJdLCJyZXNvdXJjZXMiOnsiRGF0YWJhc2UiOnsiYmFzaXMiOnsiaWRlbnRpdHkiOiJkOTYwYmM1MjFhMmE3MmY2IiwiZGVjbGFyYXRpb24iOiI3MGU2ZDI5MjZiMGU5Y2ZiIiwicnVsZXMiOiI3MzU0NzA5NTg0OGVlOWNiIiwiZGVwbG95ZWRfYXQiOjE3OTgyNzgyODZ9LCJwaW5zIjp7IjAiOlsicyIsIjAzZDk1NjA3YTQzNWQ0MTkiXSwiMSI6WyJzIiwiYWQ2YWExM2RjNmE1YzUyNSJdLCIyIjpbInMiLCI0ZDdkZTIwZjQ1YTE2NGVkIl19fSwiV2ViIjp7ImJhc2lzIjp7ImlkZW50aXR5IjoiOTE4NDg4YjRhNGEzOWEwNSIsImRlY2xhcmF0aW9uIjoiZWM5MWQyOGIzNjUyNjdhOCIsInJ1bGVzIjoiNzM1NDcwOTU4NDhlZTljYiIsImRlcGxveWVkX2F0IjoxNzk4Mjc4Mjg2fSwicGlucyI6eyIwIjpbInMiLCJiYmIzZmUwMjhhZjYzMzZhIl0sIjEiOlsicyIsImFkNmFhMTNkYzZhNWM1MjUiXSwiMiI6WyJzIiwiNGQ3ZGUyMGY0NWExNjRlZCJdfSwiZmlyc3RTZWVuIjp7ImU4ZTk2ZDE3NzgyYTQzMWQiOjE3OTgyNzgyOTN9fX19
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T09:44:49Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:baseline.json: {}
        f:metadata:
          f:ownerReferences:
            .: {}
            k:{"uid":"40790c75-fa17-4434-84f3-d6ee53552158"}: {}
        f:type: {}
      manager: unknown
      operation: Update
      time: "2026-12-26T09:44:53Z"
    name: drifted-drift-baseline
    namespace: shop
    ownerReferences:
    - apiVersion: splitkey.dev/v1alpha1
      kind: DriftWatch
      name: drifted
      uid: 40790c75-fa17-4434-84f3-d6ee53552158
    resourceVersion: "437"
    uid: a3844774-ffa5-4548-8013-7ed34c9fa33e
  type: splitkey.dev/drift-baseline
- apiVersion: v1
  data:
    password: b25seS1hbi1leGFtcGxl
  kind: Secret
  metadata:
    annotations:
      splitkey.dev/replicated: '{"format":1,"object":"15dfa52e2db11b21","state":"Synced","version":"1.2.b8b89f22","base":"0.0.0","origin":"eu","at":1798278278,"fingerprint":"d01acbbbe402c5e467b76d4b46f1112c"}'
      splitkey.dev/source: eu
    creationTimestamp: "2026-12-26T09:44:38Z"
    labels:
      splitkey.dev/replicate: fleet
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:splitkey.dev/replicated: {}
            f:splitkey.dev/source: {}
          f:labels:
            .: {}
            f:splitkey.dev/replicate: {}
        f:type: {}
      manager: splitkey
      operation: Update
      time: "2026-12-26T09:44:38Z"
    name: database
    namespace: us
    resourceVersion: "386"
    uid: 648f2e81-9d01-45c4-a615-d7a0c6050896
  type: Opaque
- apiVersion: v1
  data:
    identity: c3BsaXRrZXktaWRlbnRpdHktdjE6U3B3STVWd01Rak5DT1QrNXdqUjJBN1pOWVluVDZsZ1pGY3grcktDaXExRT0=
    ledger: eyJmb3JtYXQiOjEsImxlZGdlciI6eyJzZXNzaW9uIjoxNzk4Mjc4Mjc3LCJsZWFzZSI6eyJob2xkZXIiOiJ1cyIsImF0IjoiMS4wLmI4Yjg5ZjIyIiwiZmxvb3IiOiIwLjAuMCIsImxpbmVhZ2UiOiIxLjAuYjhiODlmMjIiLCJlYXJsaWVyIjpbXX0sImZvcmsiOm51bGwsInJlYWNoZWQiOiIxLjUuYjhiODlmMjIiLCJmbG9vciI6IjAuMC4wIiwiYWdyZWVkIjoiMS41LmI4Yjg5ZjIyIiwiYW5ub3VuY2VkIjp7ImV1Ijp7ImlkZW50aXR5IjoiM2ExMTg4ZDIzOWZiYjg3MyIsInNlc3Npb24iOjE3OTgyNzgyNzYsInNlYWxpbmciOiJmN2E4MDljYTYyZDJiNDIwNjdkMzVkMTAyMGVhMzcwNzg1YTk2MGY5M2VlOGQ2MmE2YzkzOGJlNDEyMTliMjc4In19LCJsYXN0QXBwbGllZCI6eyJmcm9tIjoidXMiLCJhdCI6MTc5ODI3ODI4MX0sInRvbWJzdG9uZXMiOnsiY29uZmlnbWFwL2RlbGV0ZWQiOnsidmVyc2lvbiI6IjEuNS5iOGI4OWYyMiIsImJhc2UiOiIxLjMuYjhiODlmMjIiLCJvcmlnaW4iOiJ1cyIsImF0IjoxNzk4Mjc4MjgxfX19fQof+U7D8dwTSAAAAAAAAAABAAAAAAAAAAK4uJ8iAAAAAAAAAAEAAAAAAAAAAri4nyKgD/CjdkkHkgAAAAAAAAABAAAAAAAAAAS4uJ8iAAAAAAAAAAEAAAAAAAAABLi4nyL9gDMka+nUxQAAAAAAAAABAAAAAAAAAAW4uJ8iAAAAAAAAAAEAAAAAAAAABbi4nyI=
    previousSealingKey: c3BsaXRrZXktc2VhbGluZy12MTo2WTgvMjBXVHVlbmVkWmxzVHBVc1pJampmNmNWclFvU0ZMbnB1WmgrZDNzPQ==
    publicKey: ZWQyNTUxOTpYLzNSTld6cFpIaC8zeDEzbWtHbkFLSFZBdkdWTlUyWmVZdTN4TEpOZ1RRPQ==
    sealingKey: c3BsaXRrZXktc2VhbGluZy12MTo2WTgvMjBXVHVlbmVkWmxzVHBVc1pJampmNmNWclFvU0ZMbnB1WmgrZDNzPQ==
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T09:44:35Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:identity: {}
          f:ledger: {}
          f:previousSealingKey: {}
          f:publicKey: {}
          f:sealingKey: {}
        f:type: {}
      manager: unknown
      operation: Update
      time: "2026-12-26T09:44:41Z"
    name: splitkey-group-fleet
    namespace: us
    resourceVersion: "419"
    uid: a7879440-dc25-479f-89f8-9e14292c7178
  type: splitkey.dev/member-state
kind: List
metadata:
  resourceVersion: ""
