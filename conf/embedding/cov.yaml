_target_: scenecov.retrieval.UnitCOV
