# data=join +data@data.sets.a=siftflow data.sets.a.root=DIR +data@data.sets.b=masks data.sets.b.root=DIR
_target_: scenecov.data.join
name: join
root: null
concepts: null
sets: {}
