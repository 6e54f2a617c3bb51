_target_: scenecov.concepts.COVPool
areas: 3
hard: true
