# usvm train --config configs/svm.yaml
# The widest band between two species of iris.
data: ../data/petals.txt
model: svm
hard_margin: true
