# TF Serving with this folder's configuration. Mount the folder of versions at /models/tfbivae.
ARG TF_SERVING_VERSION=2.20.0
FROM tensorflow/serving:${TF_SERVING_VERSION}

COPY models.config batching.config /etc/tfbivae/
USER 65534
ENTRYPOINT ["tensorflow_model_server", \
    "--port=8500", \
    "--rest_api_port=8501", \
    "--model_config_file=/etc/tfbivae/models.config"]
