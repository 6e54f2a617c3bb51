"""From files to pixels: walking folders, decoding, and the one reader that everything else uses."""
