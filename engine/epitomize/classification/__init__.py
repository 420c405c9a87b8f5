"""Support vector machines for similarities that need not be positive semidefinite.

Every method ends in the same kind of `model.Model`: a weighted sum of a row's similarities to some training rows.
Applying one needs no scikit-learn, which is slow to import, so nothing is imported here.
"""
