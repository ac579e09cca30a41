# Training on two hosts. Needs an image with tfbivae installed, and a claim named tfbivae-data whose
# volume holds the interactions and can be written by several nodes. For more workers, raise
# `completions` and `parallelism`, and lengthen the list in TF_CONFIG.
apiVersion: v1
kind: Service
metadata:
  name: tfbivae-train
spec:
  clusterIP: None # gives each pod the name tfbivae-train-INDEX.tfbivae-train
  publishNotReadyAddresses: true
  selector: {app: tfbivae-train}
---
# TensorFlow's ports have no authentication, so only the other workers may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tfbivae-train
spec:
  podSelector:
    matchLabels: {app: tfbivae-train}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: tfbivae-train}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tfbivae-train
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 20 # when one worker is lost, each of the others fails once too
  template:
    metadata:
      labels: {app: tfbivae-train}
    spec:
      subdomain: tfbivae-train
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: tfbivae:0.1.0 # put your registry in front
          command: [tfbivae, train, /data/interactions, --out, /data/model, --resume]
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: TF_CONFIG
              value: >-
                {"cluster": {"worker": ["tfbivae-train-0.tfbivae-train:2222",
                "tfbivae-train-1.tfbivae-train:2222"]},
                "task": {"type": "worker", "index": $(INDEX)}}
          ports:
            - {containerPort: 2222}
          # Every worker holds the whole model. `tfbivae train` prints how much memory that takes.
          resources:
            requests: {cpu: "8", memory: 16Gi}
            limits: {memory: 16Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: tfbivae-data}
