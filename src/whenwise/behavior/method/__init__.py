"""Finding bouts: features, trees and networks, their blend, and decoding."""
