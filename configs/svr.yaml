# usvm train --config configs/svr.yaml
# Predict each iris's petal width from its other three measurements.
data: ../data/widths.txt
model: svr
kernel: rbf
scale: standard
