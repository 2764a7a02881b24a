# usvm train --config configs/svorm.yaml
# The species as three ranks along one direction.
data: ../data/iris.txt
model: svorm
thresholds: all
