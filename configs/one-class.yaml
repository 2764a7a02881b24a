# usvm train --config configs/one-class.yaml
# Learn what the digits 0 to 5 look like, so that about 5% of new ones are called outliers.
data: ../data/numerals.txt
model: one-class
false_alarms: 0.05
