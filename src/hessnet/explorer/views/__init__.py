"""What each view shows, worked out from a state. The templates lay it out."""
