"""The tolerances that more than one part of the package must agree on."""

#: Class probabilities closer than this are a tie, which is never correct and never robust.
TIE_TOLERANCE = 1e-12

#: Bounds the error of a computed probability, or of an eigenvalue of an effect. It is about a
#: thousand units of double precision; circuits of thousands of gates lose a few dozen.
ROUNDING = 2e-13

#: A certificate proves a lead above this, so that no evaluation of the classifier finds a tie.
LEAD_FLOOR = TIE_TOLERANCE + ROUNDING

#: A fitted channel meets its floor γ to within this.
FLOOR_TOLERANCE = 3e-13

#: Squared lengths between this and its reciprocal can be normalised without losing precision.
LEAST_SQUARED_NORM = 1e-280
