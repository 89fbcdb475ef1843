"""The allowance that keeps every bound on the safe side of rounding error."""

from ..operators.arrays import TIE_TOLERANCE

#: Bounds the error of a computed probability, or of an eigenvalue of an effect. It is about a
#: thousand units of double precision; circuits of thousands of gates lose a few dozen.
ROUNDING = 2e-13

#: A certificate proves a lead above this, so that no evaluation of the classifier finds a tie.
LEAD_FLOOR = TIE_TOLERANCE + ROUNDING
