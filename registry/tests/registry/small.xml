<?xml version="1.0" encoding="UTF-8"?>
<registry>
    <comment>A small registry, written for the tests, with one of each construct.</comment>
    <types>
        <type category="include" name="CL/cl_platform.h">#include &lt;CL/cl_platform.h&gt;</type>
        <type category="basetype" requires="CL/cl_platform.h" name="size_t"/>
        <type category="define">typedef <type>cl_ulong</type> <name>cl_bitfield</name>;</type>
        <type category="define">typedef <type>int32_t</type> <name>cl_int</name> __attribute__((aligned(4)));</type>
        <type category="define">typedef <type>uint32_t</type> <name>cl_uint</name>;</type>
        <type category="define">typedef <type>uint64_t</type> <name>cl_ulong</name>;</type>
        <type category="define">typedef <type>float</type> <name>cl_float</name>;</type>
        <type category="define">typedef <type>cl_uint</type> <name>cl_platform_info</name>;</type>
        <type category="define">typedef <type>cl_bitfield</type> <name>cl_device_type</name>;</type>
        <type category="define">typedef <type>intptr_t</type> <name>cl_context_properties</name>;</type>
        <type category="define">typedef <type>cl_uint</type> <name>cl_gadget_kind_acme</name>;</type>
        <type category="define">typedef struct _cl_platform_id* <name>cl_platform_id</name>;</type>
        <type category="define">typedef struct _cl_device_id* <name>cl_device_id</name>;</type>
        <type category="define">typedef struct _cl_context* <name>cl_context</name>;</type>
        <type category="define">typedef struct _cl_gadget_acme* <name>cl_gadget_acme</name>;</type>
        <type category="struct" name="cl_gadget_desc_acme">
            <member><type>cl_gadget_kind_acme</type> <name>type</name></member>
            <member><type>char</type> <name>label</name>[<enum>CL_LABEL_SIZE_ACME</enum>]</member>
            <member>union { cl_context context; cl_context owner; }</member>
        </type>
        <type category="define">#define <name>CL_LOW_MASK</name> ((1 &lt;&lt; CL_LOW_BITS) - 1)</type>
        <type category="define">#define <name>CL_PACK</name>(high, low) \
            (((high) &lt;&lt; CL_LOW_BITS) | ((low) &amp; CL_LOW_MASK))</type>
        <type category="define">
            #if INTPTR_MAX == INT32_MAX
            #define <name>CL_TAG_ACME</name> ((intptr_t)0x3332)
            #else
            #define CL_TAG_ACME ((intptr_t)0x3634363436)
            #endif
        </type>
    </types>
    <enums name="ErrorCodes.0" start="-999" end="0" vendor="Khronos">
        <enum value="0" name="CL_SUCCESS"/>
        <enum value="-32" name="CL_INVALID_PLATFORM"/>
        <enum value="-33" name="CL_INVALID_DEVICE"/>
        <enum value="-1900" name="CL_INVALID_GADGET_ACME"/>
        <unused start="-999" end="-34"/>
    </enums>
    <enums name="Constants" vendor="Khronos">
        <enum value="12" name="CL_LOW_BITS"/>
        <enum value="0.5f" name="CL_ONE_HALF"/>
        <enum value="(CL_HUGE - CL_HUGE)" name="CL_NOT_A_NUMBER"/>
        <enum value="((cl_float) 1e50)" name="CL_HUGE"/>
        <enum value="16" name="CL_LABEL_SIZE_ACME"/>
        <enum value="7" name="CL_SPARE_ACME"/>
    </enums>
    <enums name="cl_device_type" vendor="Khronos" type="bitmask">
        <enum bitpos="1" name="CL_DEVICE_TYPE_CPU"/>
        <enum bitpos="40" name="CL_DEVICE_TYPE_GADGET_ACME"/>
    </enums>
    <enums name="enums.0900" start="0x0900" end="0x4FFF" vendor="Khronos">
        <enum value="0x0902" name="CL_PLATFORM_NAME"/>
        <enum value="0x1084" name="CL_CONTEXT_PLATFORM"/>
        <enum value="0x4001" name="CL_PLATFORM_GADGETS_ACME"/>
        <enum value="0x4002" name="CL_GADGET_ROUND_ACME"/>
        <enum value="0x4003" name="CL_GADGET_JAMMED_ACME"/>
        <enum value="0x4004" name="CL_MYSTERY_ACME"/>
    </enums>
    <commands>
        <command>
            <proto><type>cl_int</type> <name>clGetPlatformIDs</name></proto>
            <param><type>cl_uint</type> <name>num_entries</name></param>
            <param><type>cl_platform_id</type>* <name>platforms</name></param>
            <param><type>cl_uint</type>* <name>num_platforms</name></param>
        </command>
        <command>
            <proto><type>cl_int</type> <name>clGetPlatformInfo</name></proto>
            <param><type>cl_platform_id</type> <name>platform</name></param>
            <param><type>cl_platform_info</type> <name>param_name</name></param>
            <param><type>size_t</type> <name>param_value_size</name></param>
            <param><type>void</type>* <name>param_value</name></param>
            <param><type>size_t</type>* <name>param_value_size_ret</name></param>
        </command>
        <command>
            <proto><type>cl_context</type> <name>clCreateContextFromType</name></proto>
            <param>const <type>cl_context_properties</type>* <name>properties</name></param>
            <param><type>cl_device_type</type> <name>device_type</name></param>
            <param>void (CL_CALLBACK* <name>pfn_notify</name>)(const char* errinfo, const void*, size_t cb, void* user_data)</param>
            <param><type>void</type>* <name>user_data</name></param>
            <param><type>cl_int</type>* <name>errcode_ret</name></param>
        </command>
        <command suffix="CL_API_SUFFIX__VERSION_1_0_DEPRECATED">
            <proto><type>cl_int</type> <name>clUnloadCompiler</name></proto>
            <param><type>void</type></param>
        </command>
        <command>
            <proto><type>cl_int</type> <name>clRetainDevice</name></proto>
            <param><type>cl_device_id</type> <name>device</name></param>
        </command>
        <command>
            <proto><type>cl_gadget_acme</type> <name>clCreateGadgetACME</name></proto>
            <param>const <type>cl_gadget_desc_acme</type>* <name>desc</name></param>
            <param><type>cl_int</type>* <name>errcode_ret</name></param>
        </command>
        <command>
            <proto><type>void</type> <name>clSpinGadgetACME</name></proto>
            <param><type>cl_gadget_acme</type> <name>gadget</name></param>
            <param><type>cl_device_id</type> <name>device</name></param>
            <param>const <type>size_t</type>* <name>speeds</name></param>
        </command>
    </commands>
    <feature api="opencl" name="CL_VERSION_1_0" number="1.0">
        <require>
            <type name="CL/cl_platform.h"/>
            <type name="cl_int"/>
            <type name="cl_uint"/>
            <type name="CL_LOW_MASK"/>
            <type name="CL_PACK"/>
            <enum name="CL_LOW_BITS"/>
            <enum name="CL_SUCCESS"/>
            <enum name="CL_INVALID_PLATFORM"/>
            <command name="clGetPlatformIDs"/>
            <command name="clGetPlatformInfo"/>
            <command name="clCreateContextFromType"/>
            <command name="clUnloadCompiler"/>
        </require>
        <require comment="cl_platform_info"><enum name="CL_PLATFORM_NAME"/></require>
        <require comment="cl_device_type - bitfield"><enum name="CL_DEVICE_TYPE_CPU"/></require>
        <require comment="cl_context_properties"><enum name="CL_CONTEXT_PLATFORM"/></require>
    </feature>
    <feature api="opencl" name="CL_VERSION_1_2" number="1.2">
        <require>
            <type name="cl_device_id"/>
            <enum name="CL_INVALID_DEVICE"/>
            <command name="clRetainDevice"/>
        </require>
    </feature>
    <extensions>
        <extension name="cl_acme_gadget" revision="1.2.3" supported="opencl">
            <require>
                <type name="cl_gadget_acme"/>
                <type name="cl_gadget_kind_acme"/>
                <type name="cl_gadget_desc_acme"/>
                <type name="CL_TAG_ACME"/>
                <enum name="CL_LABEL_SIZE_ACME"/>
                <enum name="CL_INVALID_GADGET_ACME"/>
                <enum name="CL_DEVICE_TYPE_GADGET_ACME"/>
                <enum name="CL_MYSTERY_ACME"/>
                <command name="clCreateGadgetACME"/>
            </require>
            <require comment="cl_platform_info"><enum name="CL_PLATFORM_GADGETS_ACME"/></require>
            <require comment="Values of cl_gadget_kind_acme"><enum name="CL_GADGET_ROUND_ACME"/></require>
            <require comment="Error codes"><enum name="CL_GADGET_JAMMED_ACME"/></require>
        </extension>
        <extension name="cl_acme_spin" supported="opencl" depends="CL_VERSION_1_2+cl_acme_gadget" experimental="true">
            <require><command name="clSpinGadgetACME"/></require>
        </extension>
        <extension name="cl_khr_empty" supported="opencl" promotedto="CL_VERSION_1_2"/>
    </extensions>
</registry>
