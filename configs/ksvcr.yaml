# usvm train --config configs/ksvcr.yaml
# One machine for each pair of species, with the third species as its universum.
data: ../data/iris.txt
model: ksvcr
kernel: rbf
scale: standard
cost: 10
delta: 0.2
