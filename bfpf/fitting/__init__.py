"""The step `fit`: output layers in closed form, on a base that stays frozen."""
