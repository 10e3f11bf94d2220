# The Reactive Streams TCK, run on libweir through the JNI bridge in tests/tck/.

.PHONY: tck

TCK := $(BUILD)/tck
TCK_JARS := $(TCK)/jars/.fetched
JNI_INCLUDE = $(shell dirname "$$(dirname "$$(readlink -f "$$(command -v javac)")")")/include
JNI_FLAGS = -isystem '$(JNI_INCLUDE)' -isystem '$(JNI_INCLUDE)/linux'

tck: $(TCK)/Main.class $(TCK)/libbridge.so need-java ## Run the Reactive Streams TCK (TEST=Range: one suite)
	timeout 900 java -cp '$(TCK):$(TCK)/jars/*' -Djava.library.path=$(TCK) Main $(TEST)

$(TCK_JARS): tests/tck/fetch.sh | need-javac
	tests/tck/fetch.sh $(@D)
	@touch $@

# -path: some jars' manifests name others that they do not need.
$(TCK)/Main.class: $(wildcard tests/tck/*.java) $(TCK_JARS) | need-javac
	javac -Xlint:all,-path -Werror -cp '$(TCK)/jars/*' -d $(@D) $(filter %.java,$^)

$(TCK)/libbridge.so: tests/tck/bridge.c $(PROGRAM_INPUTS) | need-cc need-javac
	@mkdir -p $(@D)
	$(COMPILE_C) $(JNI_FLAGS) -shared -fPIC $< -o $@ $(LINK_WEIR)
