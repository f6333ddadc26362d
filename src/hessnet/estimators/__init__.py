"""The scikit-learn interface: encoding, the choice of networks, the committee and its noise."""
