"""The core's only torch code: devices, pretrained weights, backbones and int8."""
